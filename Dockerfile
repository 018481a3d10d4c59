# Not run with a Docker engine yet: see docs/deploying.md.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY wipline wipline
RUN python -m venv /opt/wipline && /opt/wipline/bin/pip install --no-cache-dir ".[notify]"

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/wipline wipline
COPY --from=build /opt/wipline /opt/wipline
# With JSON logs the owner's sign-in link is not printed, and so is not collected.
ENV PATH=/opt/wipline/bin:$PATH \
    WIPLINE_DATA_DIR=/var/lib/wipline/data \
    WIPLINE_WORK_DIR=/var/lib/wipline/work \
    WIPLINE_LOG_FORMAT=json
USER 10001
WORKDIR /var/lib/wipline
VOLUME /var/lib/wipline
EXPOSE 8420
STOPSIGNAL SIGTERM
# tini reaps what agents leave behind, and signals only the server, which drains them.
ENTRYPOINT ["tini", "--", "wipline"]
CMD ["serve", "--host", "0.0.0.0"]
