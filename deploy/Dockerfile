# From the project's root: docker build --file deploy/Dockerfile --tag normfusion .
FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY normfusion normfusion
COPY streams streams
RUN python -m venv /opt/normfusion \
 && /opt/normfusion/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
COPY --from=build /opt/normfusion /opt/normfusion
ENV PATH=/opt/normfusion/bin:$PATH \
    NORMFUSION_WEB_HOST=0.0.0.0 \
    NORMFUSION_WEB_PORT=6066
USER 10001:10001
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:6066/readyz')"]
ENTRYPOINT ["normfusion"]
CMD ["worker"]
