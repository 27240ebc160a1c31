# An image for tdetl's tasks on Kubernetes. From the top of a checkout:
#   docker build -f packaging/Dockerfile -t tdetl .
FROM debian:bookworm-slim

COPY . /usr/src/tdetl
RUN apt-get -qq update && apt-get -qq install --no-install-recommends make odbc-postgresql odbc-mariadb \
    && cd /usr/src/tdetl && make clean && make demo && make install \
    && rm -rf /usr/src/tdetl /var/lib/apt/lists/*

# Teradata's ODBC driver may not be passed on, so add your own copy; docs/teradata.md says where to get it.
# COPY tdodbc*.deb odbcinst.ini /tmp/
# RUN apt-get -qq update && apt-get -qq install /tmp/tdodbc*.deb odbcinst && odbcinst -i -d -f /tmp/odbcinst.ini

USER 65534
ENTRYPOINT ["tdetl"]
