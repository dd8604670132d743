#!/usr/bin/env bash
# Resolves each extra, and all that go together, on each supported Python. Needs uv and the network,
# and installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

extras=$(python3 -c 'import tomllib
with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["project"]["optional-dependencies"], sep="\n")')
for_cuda12=$(grep -vxE 'cuda13|cuquantum|nccl' <<<"$extras" | paste -sd,)
for_cuda13=$(grep -v '12$' <<<"$extras" | paste -sd,)

for python in 3.11 3.12 3.13; do
  for chosen in $extras "$for_cuda12" "$for_cuda13"; do
    echo "Python $python: $chosen"
    IFS=, read -ra names <<<"$chosen"
    uv pip compile --quiet --python-version $python "${names[@]/#/--extra=}" pyproject.toml >/dev/null
  done
done
