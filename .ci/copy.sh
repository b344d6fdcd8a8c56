# Sourced: move into a temporary copy of the tracked files, so that a special build leaves the checkout alone.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/rtbe"
(cd "$(dirname "${BASH_SOURCE[0]}")/.." && git ls-files -z | xargs -0 cp --parents -t "$scratch/rtbe")
cd "$scratch/rtbe"
export PYTHONPATH=$PWD
