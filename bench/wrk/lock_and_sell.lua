-- As `hold_briefly`, but every third request sells a unit of the SKU `hot`.
require('hold_briefly')

local lock, sent = request, 0

function request()
  sent = sent + 1
  return sent % 3 == 0 and wrk.format('POST', '/stock/hot/decrement') or lock()
end
