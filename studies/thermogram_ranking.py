"""The thermogram paper's tables and figures, with every step fitted inside the folds.

With --protocol paper, the paper's own order of steps, which leaks, is shown beside them.
"""

from dfu_ray.cli import run_script
from dfu_ray.study import Study

study = Study(preset="thermogram_ranking", trials=24)

if __name__ == "__main__":
    run_script(study, __doc__)
