FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends jq
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked \
    && packaging/image-root target/release/lockstock /image/root \
    && mkdir /image/data

# The image has the command, the libraries that it loads and the CA certificates. It has no shell.
FROM scratch
COPY --from=build /image/root /
COPY --from=build --chown=10001:10001 /image/data /data
USER 10001:10001
# With no store flag, the embedded store lives in /data/lockstock.
# On this address the service starts only with a key, or with LOCKSTOCK_ALLOW_ANONYMOUS=true.
ENV PATH=/usr/local/bin XDG_DATA_HOME=/data LOCKSTOCK_LISTEN=0.0.0.0:5625
VOLUME /data
EXPOSE 5625
# With TLS or another port, set LOCKSTOCK_URL (and LOCKSTOCK_CA_CERT) for this check.
HEALTHCHECK --interval=10s --timeout=8s --start-period=10s CMD ["lockstock", "ready", "--retry-for", "0"]
ENTRYPOINT ["lockstock"]
CMD ["serve"]
