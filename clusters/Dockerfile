# One image for KubeRay's head, workers and MLflow. In the checkout:
#   docker build --file clusters/Dockerfile --tag REGISTRY/zslray:1 .
# PyTorch's wheel brings CUDA's libraries, and the node brings the driver.
FROM python:3.12-slim
# KubeRay's probes may call wget. On a GPU, PyTorch has Triton build some kernels, with a C compiler.
# The fonts let figures show class names in any script.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev wget \
    fonts-noto-core fonts-noto-cjk && rm -r /var/lib/apt/lists
COPY pyproject.toml constraints.txt README.md /src/
COPY zslray /src/zslray
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[images]' boto3
RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
