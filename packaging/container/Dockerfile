# From the repository's root: docker build -f packaging/container/Dockerfile -t inferspy .
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /source
RUN make -C /source deb

FROM debian:12-slim
COPY --from=build /source/dist/*.deb /tmp/
RUN apt-get update && \
    apt-get install -y --no-install-recommends /tmp/*.deb ca-certificates libcurl4 libdw1 libzydis4.0 && \
    mkdir -p /run/inferspy && \
    rm -rf /tmp/*.deb /var/lib/apt/lists
ENTRYPOINT ["inferspy"]
CMD ["serve", "--config", "/etc/inferspy/monitoring.yaml"]
