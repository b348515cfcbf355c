"""Running jobs and trials on Ray. No other package imports Ray, and this one only once there is work."""
