"""The order of a run's steps."""

from dfu_ray.study.study import Study, StudyResult

__all__ = ["Study", "StudyResult"]
