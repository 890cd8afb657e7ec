-- Every step of a lock. docs/protocols.md gives the stored format.
--
-- KEYS: the lock, and its history. ARGV: the step, the caller's token, the ttl in milliseconds, and for
-- `resume` the caller's fencing token and the run ID of the server that granted it.
-- While a cluster is moving the keys, a script can use only one: `fence` then gets the history
-- alone, and the other steps the lock alone.

-- How long the history is kept: two days. That is longer than a clock is likely to go back by, and
-- short enough that the keys of unused locks do not pile up.
local MEMORY = 172800000

-- A server that has just started may have lost a lock that is still in use. It grants none until
-- its uptime, which it counts in whole seconds of its clock, is this: so for between 1 and 2 s.
local QUIET_SECONDS = 2

-- The uptime includes the time spent loading data, during which no holder can resume, and Redis does
-- not report when loading ended. So a server that loaded data also grants none for this long after
-- the first attempt that it answers.
local POST_LOAD_DELAY_MS = 1000

-- That delay applies until the uptime exceeds both this and the caller's ttl. By then a lock from
-- before the restart has expired, unless its holder has a longer ttl than both.
local MIN_RESTART_WINDOW_MS = 60000

local lock, history = KEYS[1], KEYS[2]
local step, token, ttl = ARGV[1], ARGV[2], ARGV[3]

local function remember(key, field, value, duration)
  duration = math.max(duration, redis.call('PTTL', key))
  redis.call('HSET', key, field, value)
  redis.call('PEXPIRE', key, string.format('%.0f', duration))
end

-- The server's run ID, its uptime in seconds, how many milliseconds of this second have passed, and
-- whether it is in a cluster. Nothing if scripts may not call INFO.
local function this_run()
  local info = redis.pcall('INFO', 'server')
  if type(info) ~= 'string' then return end
  local micros = tonumber(info:match('server_time_usec:(%d+)')) or 0
  local uptime = tonumber(info:match('uptime_in_seconds:(%-?%d+)'))
  return info:match('run_id:(%x+)'), uptime, math.floor(micros % 1000000 / 1000),
    info:find('_mode:cluster', 1, true) ~= nil
end

if step == 'check' then
  return redis.call('GET', lock) == token and 1 or 0
end

if step == 'extend' then
  return redis.call('GET', lock) == token and redis.call('PEXPIRE', lock, ttl) or 0
end

if step == 'release' then
  if redis.call('GET', lock) == token then
    redis.call('DEL', lock)
    if history then remember(history, 'released', token, MEMORY) end
    return 1
  end
  -- A release that is repeated after a lost reply must not be told that the lock was lost.
  return history and redis.call('HGET', history, 'released') == token and 1 or 0
end

-- Gives the lock back to a holder that a restart has forgotten, unless another has had it since.
-- Any token that is there is from an older snapshot. The reply is the run ID, or nil for a refusal.
if step == 'resume' then
  local fence, granted_by = ARGV[4], ARGV[5]
  local run, uptime = this_run()
  local is_new = run and run ~= granted_by and uptime and uptime * 1000 <= tonumber(ttl) + 1000
  local last = redis.call('HMGET', history, 'fence', 'released')
  if not is_new or (tonumber(last[1]) or 0) > tonumber(fence) or last[2] == token then return false end
  remember(history, 'fence', fence, MEMORY)
  redis.call('SET', lock, token, 'PX', ttl)
  return run
end

local time = redis.pcall('TIME')
if time.err then return redis.error_reply('NOTIME denied') end

-- The fencing token is the time, or one more than the last token if that is higher. So it keeps
-- rising if Redis loses its data, or if the clock goes back.
local function next_fence(key)
  -- Unix microseconds fit a double until the year 2255.
  local now = time[1] * 1000000 + time[2]
  local fence = math.max(now, (tonumber(redis.call('HGET', key, 'fence')) or 0) + 1)
  -- A fence that is ahead of the clock is kept until the clock has passed it.
  remember(key, 'fence', string.format('%.0f', fence), (fence - now) / 1000 + MEMORY)
  return fence
end

if step == 'fence' then return next_fence(KEYS[1]) end

-- How many milliseconds of POST_LOAD_DELAY_MS remain. The first attempt on `run` is recorded in `key`.
local function get_post_load_delay(key, run)
  local info = redis.pcall('INFO', 'persistence')
  local has_loaded = type(info) == 'string'
    and (info:find('rdb_last_load_keys_%a+:[1-9]') or info:find('aof_enabled:1', 1, true))
  if not has_loaded then return 0 end
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local since = tonumber((redis.call('HGET', key, 'first_attempt') or ''):match('^' .. run .. ' (%d+)$'))
  -- It is in the future if the clock has been set back.
  if not since or since > now then
    since = now
    remember(key, 'first_attempt', string.format('%s %.0f', run, now), MEMORY)
  end
  return since + POST_LOAD_DELAY_MS - now
end

-- Acquire. The lock may be the caller's already, from an attempt whose reply was lost.
local holder = redis.call('GET', lock)
if holder and holder ~= token then return { 'held', redis.call('PTTL', lock), '' } end
local run, uptime, into_second, is_cluster = this_run()
-- The uptime is negative if the clock has been set back.
if uptime and uptime >= 0 and uptime * 1000 <= math.max(tonumber(ttl) + 1000, MIN_RESTART_WINDOW_MS) then
  local delay = (QUIET_SECONDS - uptime) * 1000 - into_second
  -- One record serves all locks, except in a cluster, where a script can use only one slot.
  local key = is_cluster and history or not is_cluster and 'tickflake:lock-server'
  if key and run then delay = math.max(delay, get_post_load_delay(key, run)) end
  if delay > 0 then return { 'starting', delay, '' } end
end
local fence = history and next_fence(history) or 1
-- Set the lock last, since Redis does not roll back a script when a later command is denied.
redis.call('SET', lock, token, 'PX', ttl)
return { 'granted', fence, run or '' }
