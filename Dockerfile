# docker build --target server|worker|cuda-worker -t hone-TARGET .
FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/environment scripts/environment
COPY scripts/setup scripts/setup
RUN scripts/setup package
COPY . .
RUN cmake --preset release \
 && cmake --build --preset release --target hone libhone --parallel "$(nproc)" \
 && cd build && cpack -B /packages

# NVIDIA's own build of NVRTC. Its major version must be no later than the driver's.
FROM debian:12-slim AS nvrtc
ARG NVRTC=nvidia-cuda-nvrtc-cu12==12.8.*
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \
 && pip install --no-deps --target /wheel "$NVRTC" \
 && mkdir /nvrtc && find /wheel \( -name 'libnvrtc*.so*' ! -name '*.alt.*' -o -name License.txt \) -exec cp {} /nvrtc \;

FROM debian:12-slim AS runtime
COPY --from=build /packages/*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --create-home --home-dir /data hone
WORKDIR /data

FROM runtime AS worker
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
USER 10001:10001
ENV HONE_CACHE_DIR=/data/cache
ENTRYPOINT ["hone-worker", "--target", "cpu"]

# NVIDIA's container toolkit brings the driver.
FROM runtime AS cuda-worker
COPY --from=nvrtc /nvrtc/* /usr/local/cuda/lib64/
RUN echo /usr/local/cuda/lib64 >/etc/ld.so.conf.d/cuda.conf && ldconfig
USER 10001:10001
ENV HONE_CACHE_DIR=/data/cache NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["hone-worker", "--target", "cuda"]

FROM runtime AS server
USER 10001:10001
VOLUME /data
EXPOSE 7400 7401
ENTRYPOINT ["hone-server"]
CMD ["--listen", "0.0.0.0:7400", "--http", "0.0.0.0:7401"]
