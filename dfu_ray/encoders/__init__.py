"""From samples to features: frozen timm models, angiosome statistics, or a table's own columns."""
