"""What an export needs to run on another machine: textclf's own source, and a Dockerfile."""

import zipfile
from pathlib import Path

from textclf.system.installation import CONF, LITE_PROJECT, PACKAGE

SOURCE, DOCKERFILE = "textclf-source.zip", "Dockerfile"
_SUFFIXES = (".py", ".typed", ".html", ".js", ".css", ".md", ".yaml")
_STEPS = f"""\
# Serves this export with the TensorFlow-free package.
# Untested with Docker: textclf's tests take these steps in a virtual environment only.
#   docker build -t classifier .
#   docker run -p 8000:8000 -e TEXTCLF_TOKEN=a-secret classifier
# It does not start without a token. To reach it by a name other than localhost, add a key such as
# serve.allowed_hosts=classifier.example.org to CMD.
FROM python:3.11-slim
WORKDIR /model
COPY {SOURCE} .
RUN python -m zipfile -e {SOURCE} source && python -m pip install --no-cache-dir ./source/lite
COPY --chown=nobody . .
USER nobody
EXPOSE 8000
CMD ["textclf", "serve", "run=/model", "serve.host=0.0.0.0", "serve.port=8000"]
"""


def write_container_files(folder: Path) -> None:
    """Write the Dockerfile, and the source that it installs, laid out as in a checkout."""
    (folder / DOCKERFILE).write_text(_STEPS)
    files = {"lite/pyproject.toml": LITE_PROJECT}
    for name, home in {"textclf": PACKAGE, "conf": CONF}.items():
        for path in sorted(home.rglob("*")):
            if path.suffix in _SUFFIXES and (home == CONF or CONF not in path.parents):
                files[f"{name}/{path.relative_to(home)}"] = path
    with zipfile.ZipFile(folder / SOURCE, "w") as archive:
        for name, path in files.items():  # with no dates, so that two exports are alike
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
