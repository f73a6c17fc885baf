# The daemon, as an unprivileged user with its data in a volume. See docs/container.md.

# Any image of Debian or Ubuntu whose `python3` is 3.14, with venv.
ARG BASE=python:3.14-slim

FROM $BASE AS build
ARG EXTRAS=mqtt,wyoming
COPY . /src
RUN python3 -m venv /opt/spkd && /opt/spkd/bin/pip install --no-cache-dir "/src[$EXTRAS]"

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 7753 --user-group --home-dir /data --shell /usr/sbin/nologin spkd \
    && install -d -o spkd -g spkd -m 700 /data \
    && ln -s /opt/spkd/bin/spkd /usr/local/bin/
# For the segments of a playlist, PyAV's FFmpeg trusts only the certificates at Red Hat's path.
RUN mkdir -p /etc/pki/tls && ln -s /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/cert.pem
COPY --from=build /opt/spkd /opt/spkd
COPY --chmod=755 container/entrypoint /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 7753:7753
ENV SPKD_HOME=/data XDG_CACHE_HOME=/data/.cache
VOLUME /data
WORKDIR /data
# The first start may download the model and make its 8-bit copy.
HEALTHCHECK --start-period=5m --interval=30s --timeout=10s CMD ["spkd", "status"]
# As process 1, a command without a handler for SIGTERM could not be stopped.
ENTRYPOINT ["tini", "--", "entrypoint"]
