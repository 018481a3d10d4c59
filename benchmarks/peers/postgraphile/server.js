// Serves Wipline's tables with PostGraphile, on Node's own HTTP server. Arguments: a port and a database's URL.
import { createServer } from "node:http";
import { postgraphile } from "postgraphile";
import { makePgService } from "postgraphile/adaptors/pg";
import { grafserv } from "postgraphile/grafserv/node";
import { PostGraphileAmberPreset } from "postgraphile/presets/amber";

const [port, connectionString] = process.argv.slice(2);
const instance = postgraphile({
  extends: [PostGraphileAmberPreset],
  // It would hide the columns that only a partial index covers.
  disablePlugins: ["PgIndexBehaviorsPlugin", "NodePlugin"],
  pgServices: [makePgService({ connectionString, schemas: ["public"], pubsub: false })],
  grafserv: { graphiql: false, watch: false, websockets: false },
});
await instance.getSchema();
const server = createServer();
await instance.createServ(grafserv).addTo(server);
server.listen(Number(port), "127.0.0.1");
