FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /shardscope .

# Alpine brings the CA certificates, and the shell that an exec: sink needs.
FROM alpine:3
COPY --from=build /shardscope /usr/local/bin/shardscope
USER 65534
ENTRYPOINT ["shardscope"]
