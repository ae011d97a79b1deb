FROM python:3.15-slim-trixie AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/wixlib \
    && /opt/wixlib/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.15-slim-trixie
# Numba and Matplotlib write their caches to the user's home directory.
RUN useradd --uid 10001 --create-home wixlib \
    && install --directory --owner wixlib --group wixlib --mode 700 /data
COPY --from=build /opt/wixlib /opt/wixlib
ENV PATH=/opt/wixlib/bin:$PATH WIXLIB_HOME=/data
USER 10001
WORKDIR /home/wixlib
EXPOSE 8000
CMD ["wixlib", "serve", "--host", "0.0.0.0", "--port", "8000"]
