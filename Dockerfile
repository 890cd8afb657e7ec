# An image of the command line. docs/deployment.md says how to use it.
FROM rust:1.100-trixie AS build
WORKDIR /source
# Cargo reads every member of the workspace, even to build only one.
COPY Cargo.toml Cargo.lock ./
COPY benches/generator.rs benches/generator.rs
COPY examples examples
COPY system-tests system-tests
COPY testkit testkit
COPY src src
COPY cli cli
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package tickflake-cli

FROM debian:trixie-slim
# For stores that are reached over TLS, and for --tz.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /source/target/release/tickflake /usr/local/bin/
# The user has no home, so a server with no store named fails and cannot repeat another's IDs.
USER 65532:65532
EXPOSE 7471
ENTRYPOINT ["tickflake"]
CMD ["serve", "--listen", "0.0.0.0:7471"]
