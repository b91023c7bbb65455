# The compiler always runs natively, and cross-compiles for another platform: emulation is far slower.
FROM --platform=$BUILDPLATFORM rust:1.100-trixie AS build
ARG BUILDARCH
ARG TARGETARCH

RUN <<EOF
set -eu
[ "$TARGETARCH" != "$BUILDARCH" ] || exit 0
case "$TARGETARCH" in
amd64) cpu=x86_64 ;;
arm64) cpu=aarch64 ;;
*) echo "unsupported architecture: $TARGETARCH" >&2 && exit 1 ;;
esac
apt-get update
apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"
rm -rf /var/lib/apt/lists/*
target=$cpu-unknown-linux-gnu
rustup target add "$target"
printf 'build.target = "%s"\ntarget.%s.linker = "%s"\n' "$target" "$target" "$cpu-linux-gnu-gcc" >"$CARGO_HOME/config.toml"
EOF

WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root out

# glibc, libgcc and CA certificates; no shell and no package manager.
FROM gcr.io/distroless/cc-debian13:nonroot
LABEL org.opencontainers.image.title="misplaced" \
	org.opencontainers.image.description="Audits running Kubernetes pods against their own placement rules" \
	org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/out/bin/misplaced /usr/local/bin/misplaced
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENV MISPLACED_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/misplaced"]
CMD ["run"]
