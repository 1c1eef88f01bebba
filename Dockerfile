FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
# Packing builds, and picks exactly the files that an npm install would get.
RUN npm pack --pack-destination /tmp \
  && tar -xzf /tmp/book-outbound-*.tgz -C /tmp \
  && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /tmp/package .
RUN chmod +x bin/outbound.js && ln -s /app/bin/outbound.js /usr/local/bin/outbound
USER node
EXPOSE 7400 7401
ENTRYPOINT ["outbound"]
CMD ["run"]
