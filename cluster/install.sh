#!/usr/bin/env bash
# Installs the project on a node. The head records its versions, and workers install the same.
set -euo pipefail
cd ~/dfu-ray
touch ~/dfu-ray-versions.txt
[ -x .venv/bin/pip ] || python3 -m venv .venv
if [ "$1" = head ]; then
  .venv/bin/pip install --quiet . "${@:2}"
  .venv/bin/pip list --format=freeze --exclude dfu-ray --exclude pip --exclude setuptools > ~/dfu-ray-versions.txt
else
  .venv/bin/pip install --quiet --constraint ~/dfu-ray-versions.txt .
fi
# Ray's launcher finds `ray` through ~/.bashrc.
line='export PATH="$HOME/dfu-ray/.venv/bin:$PATH"'
grep -qsxF "$line" ~/.bashrc || echo "$line" >> ~/.bashrc
