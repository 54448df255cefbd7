# From the repository's root: docker build -f deploy/Dockerfile -t NAME .

# This image has the C toolchain, make and OpenSSL's headers that librdkafka needs.
FROM rust:1.94-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package driftline \
    && install --strip target/release/driftline /usr/local/bin/

# The binary links glibc, libgcc and zlib, which this image has, and OpenSSL, which comes with the certificates.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --no-log-init --home-dir /var/lib/driftline driftline \
    && install --directory --owner driftline --group driftline /var/lib/driftline /var/cache/driftline
COPY --from=build /usr/local/bin/driftline /usr/local/bin/
# A model from the hub is kept under /var/cache/driftline. With a read-only root, mount a volume there.
ENV XDG_CACHE_HOME=/var/cache
# A number, so that Kubernetes can tell that it is not root.
USER 65532
WORKDIR /var/lib/driftline
EXPOSE 7410
ENTRYPOINT ["driftline"]
CMD ["serve"]
