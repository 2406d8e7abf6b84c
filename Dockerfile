# The command, in a small image. Not yet built.
#   docker build --build-arg BASE_IMAGE=debian:12 --tag headrace .
# SQL Server also needs Microsoft's ODBC Driver 18, which its licence keeps out of this image.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /source
RUN make -C /source install DESTDIR=/installed
# The packages that own the command's libraries. dpkg knows some by a path without /usr, so it is asked for their names.
RUN ldd /source/build/headrace | awk '/=>/ { print "*/" $1 }' | xargs dpkg-query --search | cut -d : -f 1 | sort -u \
    > /installed/usr/local/share/headrace-packages

FROM ${BASE_IMAGE}
COPY --from=build /installed /
RUN apt-get update \
    && xargs apt-get install -y --no-install-recommends ca-certificates tzdata < /usr/local/share/headrace-packages \
    && rm -rf /var/lib/apt/lists/*
USER nobody
ENTRYPOINT ["headrace"]
