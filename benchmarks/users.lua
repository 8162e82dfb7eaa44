-- wrk script: ask for lists for users 1 to N. Arguments: N, the key, an address with {} for the
-- user, and "once" to ask for each user only once and then print how long that took.
local ffi = require("ffi")
ffi.cdef("typedef struct { long s, us; } timeval; int gettimeofday(timeval *t, void *z);")

local function now()
  local time = ffi.new("timeval")
  ffi.C.gettimeofday(time, nil)
  return tonumber(time.s) + tonumber(time.us) / 1e6
end

local requests, asked, answered, started, once = {}, 0, 0, nil, false

function init(arguments)
  once = arguments[4] == "once"
  for user = 1, tonumber(arguments[1]) do
    local headers = { Authorization = "Bearer " .. arguments[2] }
    requests[user] = wrk.format("GET", (arguments[3]:gsub("{}", user)), headers)
  end
  started = now()
  if once then
    response = function()
      answered = answered + 1
      if answered == #requests then
        print("first_pass_rate " .. answered / (now() - started))
        wrk.thread:stop()
      end
    end
  end
end

function request()
  asked = asked + 1
  return requests[once and asked % #requests + 1 or math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  print("rate " .. summary.requests / summary.duration * 1e6)
  print("p99_ms " .. latency:percentile(99) / 1000)
  print("errors " .. errors.connect + errors.read + errors.write + errors.status + errors.timeout)
end
