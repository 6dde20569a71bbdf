# What .ci/run expects to find: Debian 12, nvcc 13.0 with its libraries, CMake, Python, micromamba.
FROM debian:12
COPY --from=nvidia/cuda:13.0.2-devel-ubuntu22.04 /usr/local/cuda-13.0 /usr/local/cuda
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
ENV PATH=/usr/local/cuda/bin:$PATH
RUN apt-get update -qq \
  && apt-get install -y -qq ca-certificates cmake g++ git make python3-pip python3-venv \
  && git config --global --add safe.directory '*'
WORKDIR /warpline
