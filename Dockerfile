# DuckDB is linked in through cgo, so both stages use the same C library.
FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go build -trimpath -ldflags "-s -w -X silt/cmd/cli.version=${VERSION}" -o /silt ./cmd/silt

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home silt \
    && install -d -o silt /project
COPY --from=build /silt /usr/local/bin/silt
USER 10001
WORKDIR /project
ENTRYPOINT ["silt"]
CMD ["project", "run"]
