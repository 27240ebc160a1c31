// Reads a Bulk API 2.0 result with jsforce, and prints how many records it had.
const jsforce = require("jsforce");

const { BENCH_ORG, BENCH_TOKEN, BENCH_QUERY } = process.env;
const connection = new jsforce.Connection({
  loginUrl: BENCH_ORG,
  instanceUrl: BENCH_ORG,
  accessToken: BENCH_TOKEN,
  version: "62.0",
});

async function main() {
  let count = 0;
  const records = await connection.bulk2.query(BENCH_QUERY, { pollInterval: 50 });
  // jsforce gives the header of each later page as a record.
  records.on("record", (record) => (count += record.Id !== "Id"));
  records.on("end", () => console.log(count));
  // It also pipes them into a buffer that nobody reads, which would stall at a million.
  records.unpipe().resume();
}

main();
