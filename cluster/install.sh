#!/usr/bin/env bash
# Installs the project on a node. The head records its versions, and workers install the same.
# uv does in a minute what takes pip several, which can be longer than a study.
set -euo pipefail
cd ~/dfu-ray
touch ~/dfu-ray-versions.txt
[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/python -m uv --version > /dev/null 2>&1 || .venv/bin/pip install --quiet uv
install() { .venv/bin/python -m uv pip install --quiet --python .venv/bin/python --compile-bytecode "$@"; }
if [ "$1" = head ]; then
  install --reinstall-package dfu-ray . "${@:2}"
  .venv/bin/pip list --format=freeze --exclude dfu-ray --exclude pip --exclude setuptools > ~/dfu-ray-versions.txt
else
  install --reinstall-package dfu-ray --constraint ~/dfu-ray-versions.txt .
fi
# Ray's launcher finds `ray` through ~/.bashrc.
line='export PATH="$HOME/dfu-ray/.venv/bin:$PATH"'
grep -qsxF "$line" ~/.bashrc || echo "$line" >> ~/.bashrc
