"""The CKB paper's table: its 19 rows, then the nested search over the same encoders and folds.

Given the DFU Part B folder, it makes Table 1 (infection) and Table 2 (ischaemia), beside the printed figures.
"""

from dfu_ray.cli import run_script
from dfu_ray.study import Study

study = Study(preset="ckb_tables", trials=24)

if __name__ == "__main__":
    run_script(study, __doc__)
