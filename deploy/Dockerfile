# The tokenfeed server. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t tokenfeed .
#
# Not run by a Docker engine: the tests run its build command on the files that it copies, and its
# default arguments against the result.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/tokenfeed ./cmd/tokenfeed

# This base adds the public authorities, which object stores need, and a user with a home.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/tokenfeed /usr/local/bin/tokenfeed
USER 65532:65532
EXPOSE 7070 9090
ENTRYPOINT ["/usr/local/bin/tokenfeed"]
CMD ["serve", "/data", "--listen=:7070", "--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key", "--metrics=:9090", "--log-format=json"]
