# From the top of the repository: docker build --file deploy/Dockerfile --tag rollcall:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out && mkdir /out/data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/rollcall /usr/local/bin/rollcall
COPY --from=build /src/LICENSE /usr/share/doc/rollcall/LICENSE
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/data /var/lib/rollcall
# On these addresses the server starts only with certificates, or with --insecure.
ENV ROLLCALL_DATA_DIR=/var/lib/rollcall
ENV ROLLCALL_LISTEN=0.0.0.0:7181
ENV ROLLCALL_ZK_LISTEN=0.0.0.0:2181
ENV ROLLCALL_HTTP_LISTEN=0.0.0.0:7180
USER 65532:65532
VOLUME ["/var/lib/rollcall"]
EXPOSE 7181/udp 7182/udp 2181/tcp 7180/tcp
ENTRYPOINT ["/usr/local/bin/rollcall"]
CMD ["serve"]
