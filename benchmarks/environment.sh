#!/usr/bin/env bash
# Adds the peers to a virtual environment (default: .venv) that already holds kgtool and uv:
# medspacy's QuickUMLS, spaCy's English model and NLTK's stop words. Nothing in it changes version.
set -euo pipefail

venv=$(cd "${1:-.venv}" && pwd)
python=$venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$venv/bin/uv" pip list --quiet --python "$python" --format freeze --exclude-editable >"$scratch/pins"
"$venv/bin/uv" pip install --quiet --python "$python" --constraint "$scratch/pins" 'medspacy-quickumls>=3.2,<4'

# Installs one conda-forge package, without its dependencies, under $scratch/NAME.
unpack() {
    local conda
    conda=$(type -P micromamba || type -P mamba || type -P conda) || {
        cat >&2 <<END
QuickUMLS needs spaCy's English model and NLTK's stop words. Install micromamba or conda, or run:
    $python -m spacy download en_core_web_sm
    $python -m nltk.downloader -d $venv/nltk_data stopwords
END
        exit 1
    }
    CONDA_PKGS_DIRS=$scratch/packages "$conda" create --quiet --yes --no-deps \
        --prefix "$scratch/$1" --override-channels --channel conda-forge "$2"
}

if ! "$python" -c 'import en_core_web_sm' 2>/dev/null; then
    unpack model 'spacy-model-en_core_web_sm=3.8'
    site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    find "$scratch/model" -type d -name 'en_core_web_sm*' -prune -exec cp -R {} "$site" \;
fi

if ! "$python" -c 'import nltk; nltk.corpus.stopwords.words("english")' 2>/dev/null; then
    unpack words nltk_data # 500 MB, of which only the stop words are kept
    mkdir -p "$venv/nltk_data/corpora"
    find "$scratch/words" -path '*/corpora/stopwords*' -prune -exec cp -R {} "$venv/nltk_data/corpora" \;
fi

"$python" -c 'import en_core_web_sm, nltk, quickumls; nltk.corpus.stopwords.words("english")'
