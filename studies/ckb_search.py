"""Compare the CKB paper's heads on each encoder, and search for a better recipe inside every fold."""

from dfu_ray.cli import run_script
from dfu_ray.study import Study

# There are six searches: one inside each outer fold, and one for the final model. docs/studies.md gives their space.
study = Study(preset="ckb_search", trials=24)

if __name__ == "__main__":
    run_script(study, __doc__)
