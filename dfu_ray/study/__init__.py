"""The order of a run's steps, and the presets of both papers."""

from dfu_ray.study.study import Study, StudyResult

__all__ = ["Study", "StudyResult"]
