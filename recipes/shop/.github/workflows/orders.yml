# Tests every change, previews those that reach main, and loads the orders each night.
# The repository variable TDETL_REPOSITORY names the copy of tdetl to build, as owner/name.
name: orders

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "0 4 * * *"
  workflow_dispatch:
    inputs:
      day:
        description: The day to load; yesterday when empty

permissions:
  contents: read

concurrency: orders-${{ github.ref }}

jobs:
  orders:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.TDETL_REPOSITORY }}
          path: .tdetl
      - name: Build tdetl
        run: |
          .tdetl/vendor/install build run
          sudo apt-get install -y lua-busted odbc-postgresql
          make -C .tdetl -j "$(nproc)"
          echo "$PWD/.tdetl/build" >> "$GITHUB_PATH"

      - name: Test
        run: tdetl test --output junit -Xoutput junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: junit
          path: junit.xml

      # A preview prints rows, so the log of this step is as private as they are.
      - name: Preview
        if: github.event_name == 'push'
        run: tdetl preview orders.lua --env prod
        env:
          SHOP_ODBC: ${{ secrets.SHOP_ODBC }}
          TD_API_KEY: ${{ secrets.TD_API_KEY }}
          HASH_KEY: ${{ secrets.HASH_KEY }}

      - name: Run
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: tdetl orders.lua --env prod
        env:
          TDETL_PARAM_DAY: ${{ inputs.day }}
          SHOP_ODBC: ${{ secrets.SHOP_ODBC }}
          TD_API_KEY: ${{ secrets.TD_API_KEY }}
          HASH_KEY: ${{ secrets.HASH_KEY }}
