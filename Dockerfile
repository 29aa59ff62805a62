# Three images: `cpu` (the default), `gpu` and `train`. See docs/reference/container.md.
ARG BASE=debian:bookworm-20261005-slim@sha256:7c7b2c966bc9ee8cedfeef67e0e279108992c77681fa595db4a9d65c06ccc587

FROM ${BASE} AS python
# The upgrade brings Debian's security fixes since the base was pinned.
RUN apt-get update \
    && apt-get upgrade --yes \
    && apt-get install --yes --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/mammoqc/bin:$PATH \
    MAMMOQC_DOWNLOADS=/opt/mammoqc/downloads


FROM python AS runtime
LABEL org.opencontainers.image.title=mammoqc \
      org.opencontainers.image.licenses=Apache-2.0
RUN useradd --system --uid 10001 --user-group --no-create-home mammoqc \
    && install --directory --owner mammoqc --group mammoqc --mode 700 /data
# On this address the service refuses to start until tokens and calling AE titles are set.
ENV MAMMOQC_HOST=0.0.0.0 \
    MAMMOQC_DATA_DIR=/data
USER 10001:10001
ENTRYPOINT ["mammoqc"]


FROM python AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ENV PIP_NO_CACHE_DIR=1 \
    PIP_CONSTRAINT="/source/constraints.txt /source/deploy/image/constraints.txt"
COPY . /source
# pip stays out of the environment that is shipped.
RUN python3 -m venv /opt/pip \
    && python3 -m venv --without-pip /opt/mammoqc \
    && /opt/pip/bin/pip wheel --no-deps --wheel-dir /wheel /source


FROM build AS build-cpu
ARG PIP_INDEX_URL
ARG HF_ENDPOINT
RUN /source/deploy/image/install cpu,audit,cluster

FROM runtime AS cpu
COPY --from=build-cpu /opt/mammoqc /opt/mammoqc
VOLUME /data
EXPOSE 8000 11112
CMD ["serve"]


FROM build AS build-gpu
ARG PIP_INDEX_URL
ARG HF_ENDPOINT
RUN /source/deploy/image/install gpu,audit,cluster "onnxruntime-gpu[cuda,cudnn]"

FROM runtime AS gpu
COPY --from=build-gpu /opt/mammoqc /opt/mammoqc
# CUDA and cuDNN come from NVIDIA's wheels, and the driver from the host.
ARG NVIDIA=/opt/mammoqc/lib/python3.11/site-packages/nvidia
ENV LD_LIBRARY_PATH=$NVIDIA/cu13/lib:$NVIDIA/cudnn/lib:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    MAMMOQC_PROVIDER=cuda
VOLUME /data
EXPOSE 8000 11112
CMD ["serve"]


FROM build AS build-train
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG HF_ENDPOINT
RUN /source/deploy/image/install gpu,train

FROM runtime AS train
COPY --from=build-train /opt/mammoqc /opt/mammoqc
# Training is run as whoever owns the archive, for whom the image has no name and no home.
ARG NVIDIA=/opt/mammoqc/lib/python3.11/site-packages/nvidia
ENV LD_LIBRARY_PATH=$NVIDIA/cu13/lib:$NVIDIA/cudnn/lib:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    HOME=/tmp \
    USER=mammoqc
WORKDIR /work
CMD ["train", "--help"]


FROM cpu
