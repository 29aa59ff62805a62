# The CPU image: the service and the starter model, without torch. See docs/container.md.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY . /source
RUN python3 -m venv /opt/mammoqc \
    && /opt/mammoqc/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[cpu,cluster]" \
    && /opt/mammoqc/bin/mammoqc starter --out /opt/mammoqc/starter

FROM python
RUN useradd --system --uid 10001 --user-group --no-create-home mammoqc \
    && install --directory --owner mammoqc --group mammoqc --mode 700 /data
COPY --from=build /opt/mammoqc /opt/mammoqc
# On this address the service refuses to start until tokens and calling AE titles are set.
ENV PATH=/opt/mammoqc/bin:$PATH \
    MAMMOQC_HOST=0.0.0.0 \
    MAMMOQC_DATA_DIR=/data \
    MAMMOQC_MODEL=/opt/mammoqc/starter
USER 10001:10001
VOLUME /data
EXPOSE 8000 11112
ENTRYPOINT ["mammoqc"]
CMD ["serve"]
