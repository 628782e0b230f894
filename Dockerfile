FROM python:3.14-slim AS build

# PyTorch's CPU build is a fraction of the size. For a GPU, build with --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH
WORKDIR /source
COPY constraints.txt .
RUN python -m venv /opt/venv && pip install --constraint constraints.txt --index-url "$TORCH_INDEX" torch torchvision
COPY . .
RUN pip install --constraint constraints.txt .

FROM python:3.14-slim

RUN useradd --create-home --uid 10001 recsys && install -d -o recsys -g recsys /data /models
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH RECSYS_HOME=/data HF_HOME=/models PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["recsys-plugin"]
CMD ["serve", "--host", "0.0.0.0"]
