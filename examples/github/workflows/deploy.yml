name: Deploy
on:
  push:
    branches: [main]

jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5

      - id: lock
        uses: ./.github/actions/lockstock
        with:
          url: ${{ vars.LOCKSTOCK_URL }}
          api-key: ${{ secrets.LOCKSTOCK_API_KEY }}
          name: deploy
          # An older run never deploys after a newer one.
          sequence: ${{ github.run_number }}

      - run: ./deploy.sh
        env:
          LOCKSTOCK_FENCE: ${{ steps.lock.outputs.fence }}

      # Also after a failure or a cancellation, when it gives up the place in the queue.
      - if: always() && steps.lock.outcome != 'skipped'
        uses: ./.github/actions/lockstock
        with:
          action: release
          url: ${{ vars.LOCKSTOCK_URL }}
          api-key: ${{ secrets.LOCKSTOCK_API_KEY }}
          name: deploy
