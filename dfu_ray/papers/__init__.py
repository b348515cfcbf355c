"""The two papers, as clients of the core. Only `dfu_ray.registry` names them."""
