#!/usr/bin/env bash
# Gives a fresh Ubuntu what `python3 -m venv` needs. It may still be installing its own updates, and
# `apt-get update` does not wait for their lock.
set -euo pipefail
python3 -c 'import ensurepip' 2> /dev/null && exit
for _ in $(seq 60); do
  sudo apt-get update && sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv && exit
  sleep 10
done
echo "python3-venv could not be installed in ten minutes." >&2
exit 1
