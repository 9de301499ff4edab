# Any glibc image with Python 3.11 or later, its venv module and the system's CA certificates.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS build
# For a package mirror. Neither reaches the final image.
ARG PIP_INDEX_URL
ARG PIP_CERT
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY worker worker
COPY operator operator
RUN python3 -m venv /opt/history-writer \
    && /opt/history-writer/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/history-writer/bin/pip uninstall --yes pip setuptools

FROM ${BASE_IMAGE}
COPY --from=build /opt/history-writer /opt/history-writer
ENV PATH=/opt/history-writer/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    HISTORY_METRICS_ADDRESS=0.0.0.0:9464
# Numeric, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
EXPOSE 9464
CMD ["history-writer", "run"]
