# From the repository's root: docker build --file tools/serve/Dockerfile --tag tenon-serve .
FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package tenon-serve --package tenon-cli

FROM debian:trixie-slim
# `tenon compile` fills a compilation cache in an image that is built on this one.
COPY --from=build /source/target/release/tenon-serve /source/target/release/tenon /usr/local/bin/
USER 65534:65534
EXPOSE 8000 8001
# A container's own loopback is out of everyone's reach. `docker run --publish` decides who may connect.
ENTRYPOINT ["tenon-serve", "--host=0.0.0.0"]
CMD ["/models", "--grpc-port=8001", "--log-format=json"]
