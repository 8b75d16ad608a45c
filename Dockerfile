# Any image with Python 3.11 or later, its venv module, a shell, and libgomp or apt-get will do.
ARG BASE_IMAGE=python:3.11-slim
# A hub name, or `none`.
ARG TEXT_MODEL=sentence-transformers/all-MiniLM-L6-v2

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/relatrix/bin:$PATH
RUN python3 -m venv /opt/relatrix
WORKDIR /source
COPY constraints.txt ./
# PyPI's build of torch for Linux brings gigabytes of CUDA. Take the CPU build: from pip's own sources if they
# offer it, else through uv, which knows where PyTorch publishes it.
RUN torch="$(grep '^torch==' constraints.txt)" \
    && { pip install --no-deps "${torch}+cpu" \
         || { pip install uv \
              && uv pip install --no-cache --no-deps --python /opt/relatrix --torch-backend cpu "$torch" \
              && pip uninstall --yes uv; }; }
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY models models
COPY migrations migrations
RUN pip install --constraint constraints.txt '.[s3]'
# The encoder is fetched now, so that a container never has to.
ARG TEXT_MODEL
RUN mkdir /opt/relatrix/hub && { [ "$TEXT_MODEL" = none ] || HF_HUB_CACHE=/opt/relatrix/hub \
    python -c 'import sys, relatrix_models.text.encoders as e; e.fetch(sys.argv[1])' "$TEXT_MODEL"; } \
    && chmod -R a+rX /opt/relatrix/hub

FROM ${BASE_IMAGE}
# LightGBM's wheel links to the system's OpenMP library, which a slim image lacks.
RUN python3 -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null \
    || { apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists/*; }
RUN useradd --uid 10001 --no-create-home --home-dir /data relatrix && install -d -o relatrix -g relatrix /data
COPY --from=build /opt/relatrix /opt/relatrix
RUN /opt/relatrix/bin/python -c 'import lightgbm'
ENV PATH=/opt/relatrix/bin:$PATH RELATRIX_HOST=0.0.0.0 RELATRIX_PORT=8000 RELATRIX_DATA_DIR=/data
ARG TEXT_MODEL
ENV HF_HUB_CACHE=/opt/relatrix/hub RELATRIX_TEXT_MODEL=$TEXT_MODEL
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s \
    CMD ["python3", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['RELATRIX_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["relatrix"]
CMD ["serve"]
