FROM node:22-slim AS build
WORKDIR /opt/loadgen
COPY package.json package-lock.json .npmrc tsconfig.json rollup.config.js ./
RUN npm ci --ignore-scripts
COPY src src
COPY workers workers
RUN npm run build && npm prune --omit=dev --ignore-scripts && chmod +x dist/src/cli/main.js

FROM node:22-slim
COPY --from=build /opt/loadgen /opt/loadgen
RUN ln -s /opt/loadgen/dist/src/cli/main.js /usr/local/bin/loadgen && install -d -o node /results
# A number, so that Kubernetes can tell that it is not root. It is the image's user "node".
USER 1000
WORKDIR /results
ENTRYPOINT ["loadgen"]
