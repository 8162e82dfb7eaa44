-- wrk script for users 1 to N. Arguments: N, the key, an address with {} for the user, and a mode:
--   once            ask for each user only once, and print how long that took
--   writes E I URL  make one request in E a rating of one of I items, posted to URL
local ffi = require("ffi")
ffi.cdef("typedef struct { long s, us; } timeval; int gettimeofday(timeval *t, void *z);")

local function now()
  local time = ffi.new("timeval")
  ffi.C.gettimeofday(time, nil)
  return tonumber(time.s) + tonumber(time.us) / 1e6
end

local requests, asked, answered, started = {}, 0, 0, nil
local once, write_every, items, write_to, headers

function init(arguments)
  math.randomseed(now() * 1000 % 2 ^ 31)
  headers = { Authorization = "Bearer " .. arguments[2] }
  for user = 1, tonumber(arguments[1]) do
    requests[user] = wrk.format("GET", (arguments[3]:gsub("{}", user)), headers)
  end
  headers["Content-Type"] = "application/json"
  once, write_every = arguments[4] == "once", tonumber(arguments[5])
  items, write_to = tonumber(arguments[6]), arguments[7]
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
  if write_every and asked % write_every == 0 then
    local rating = '{"user": %d, "item": %d, "rating": %d}'
    local body = rating:format(math.random(#requests), math.random(items), math.random(5))
    return wrk.format("POST", write_to, headers, body)
  end
  return requests[once and asked % #requests + 1 or math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  print("rate " .. summary.requests / summary.duration * 1e6)
  print("p99_ms " .. latency:percentile(99) / 1000)
  print("refused_rate " .. errors.status / summary.duration * 1e6)
  print("errors " .. errors.connect + errors.read + errors.write + errors.timeout)
end
