local tdetl = require "tdetl"

local sf = tdetl.salesforce { instance_url = os.getenv "BENCH_ORG", access_token = tdetl.secret "BENCH_TOKEN" }

tdetl.transfer {
  from = sf:query(os.getenv "BENCH_QUERY"):with { api = "bulk" },
  to = tdetl.file "products.csv.gz",
}
