FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home lockstock \
    && install -d -o lockstock -g lockstock /data
COPY --from=build /src/target/release/lockstock /usr/local/bin/lockstock
USER 10001:10001
# With no store flag, the embedded store lives in /data/lockstock.
# On this address the service starts only with a key, or with LOCKSTOCK_ALLOW_ANONYMOUS=true.
ENV XDG_DATA_HOME=/data LOCKSTOCK_LISTEN=0.0.0.0:5625
VOLUME /data
EXPOSE 5625
# With TLS or another port, set LOCKSTOCK_URL (and LOCKSTOCK_CA_CERT) for this check.
HEALTHCHECK --interval=10s --timeout=8s --start-period=10s CMD ["lockstock", "ready", "--retry-for", "0"]
ENTRYPOINT ["lockstock"]
CMD ["serve"]
