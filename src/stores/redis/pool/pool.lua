-- Every step of the pool's protocol. docs/protocols.md gives the rules and the stored format.
--
-- KEYS: the pool. ARGV: the step, the layout, the ttl, three flags, then the step's own.
-- Times are Unix milliseconds, which a double holds exactly. Nodes may not fit one, and stay text.

local FORMAT = '1'
-- How far this server's clock may fall below an earlier reading.
local MARGIN = 1000
-- How long the pool remembers a node that was never given back, and that members use Sentinel: a day.
local AVOIDED_FOR = 86400000

local pool = KEYS[1]
local step, layout, ttl = ARGV[1], ARGV[2], tonumber(ARGV[3])
local detects_loss, must_exist, uses_sentinel = ARGV[4] == '1', ARGV[5] == '1', ARGV[6] == '1'
local time = redis.pcall('TIME')
if time.err then return redis.error_reply('NOTIME denied') end
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- `tostring` would drop digits.
local function text(number)
  return string.format('%.0f', number)
end

local server = 'unknown'
if detects_loss then
  local info = redis.pcall('INFO', 'replication')
  server = type(info) == 'string' and info:match('master_replid:(%x+)')
  if not server then return { 'no-info' } end
  -- A writable replica has its primary's identity and records, and would grant the same nodes.
  if info:find('role:slave', 1, true) then return redis.error_reply('READONLY this is a replica') end
end

local head = redis.call('HMGET', pool, 'format', 'layout', 'ttl', 'server', 'floor', 'sentinel')
local floor = tonumber(head[5])
local exists = head[1] or head[2] or head[3] or head[4] or head[5]
if exists then
  if head[1] ~= FORMAT then return { 'damaged', 'format' } end
  if not (head[2] and tonumber(head[3]) and head[4] and floor) then return { 'damaged', 'head' } end
elseif #redis.call('HGETALL', pool) > 0 then
  return { 'damaged', 'format' }
end
local is_lost = not exists or (detects_loss and head[4] ~= server)

local function parse(value)
  local start, stop, owner, holder = value:match('^(%d+) (%d+) (%S+) ?(.*)$')
  if not start then return nil end
  return { start = tonumber(start), stop = tonumber(stop), owner = owner, holder = holder, value = value }
end

-- Three things: the records by node; a reply that names a damaged one, if any; and for each node
-- whose holder had not given it back at an earlier loss, when that lease ended.
--
-- With a list `held`, live leases go there instead, as the words NODE, ' held ', END and a line break.
-- When a fleet starts, reading those is most of this server's work, so it makes no table for them.
local function read_all(held)
  local records, damage, abandoned, fields = {}, nil, {}, redis.call('HGETALL', pool)
  local byte, match, sub, count = string.byte, string.match, string.sub, 0
  local W, now_text = byte('w'), text(now)
  for i = 1, #fields, 2 do
    local field = fields[i]
    if byte(field) ~= W then
      local stop = held and match(fields[i + 1], '^%d+ (%d+) %x')
      if stop and #stop == #now_text and stop > now_text then
        held[count + 1], held[count + 2], held[count + 3], held[count + 4] = sub(field, 6), ' held ', stop, '\n'
        count = count + 4
      elseif sub(field, 1, 5) == 'node:' then
        local record = parse(fields[i + 1])
        records[sub(field, 6)] = record
        if not record then damage = { 'damaged', field } end
      elseif sub(field, 1, 10) == 'abandoned:' then
        abandoned[sub(field, 11)] = tonumber(fields[i + 1])
      end
    end
  end
  return records, damage, abandoned
end

local function start_anew(new_floor)
  floor = new_floor
  redis.call('DEL', pool)
  redis.call('HSET', pool, 'format', FORMAT, 'layout', layout, 'ttl', text(ttl), 'server', server,
    'floor', text(floor))
end

-- Whatever was granted and then forgotten has ended by the new floor. The holders may still be
-- renewing on another copy of the pool, so their nodes are remembered, to be claimed last.
local function note_loss()
  local records, _, abandoned = read_all()
  for node, record in pairs(records) do
    if record.owner ~= '-' then abandoned[node] = record.stop end
  end
  start_anew(now + ttl + MARGIN)
  for node, stop in pairs(abandoned) do
    if now < stop + AVOIDED_FOR then redis.call('HSET', pool, 'abandoned:' .. node, text(stop)) end
  end
end

-- These two take the pool as it is, whatever the caller's settings.
if step == 'status' or step == 'delete' then
  if not exists then return { 'missing' } end
  layout, ttl = head[2], tonumber(head[3])
  local records, damage = {}, nil
  if not is_lost then records, damage = read_all() end
  if damage then return damage end

  if step == 'delete' then
    if is_lost then note_loss() end
    -- A released range counts too: its holder may have run ahead of the clock.
    local last_stop, held = floor, 0
    for _, record in pairs(records) do
      last_stop = math.max(last_stop, record.stop)
      if record.owner ~= '-' and now < record.stop then held = held + 1 end
    end
    -- So that the floor of a pool that is then created is above them all.
    last_stop = last_stop + MARGIN
    if now < last_stop then return { 'in-use', text(held), text(last_stop - now), head[3] } end
    redis.call('DEL', pool)
    return { 'deleted' }
  end

  -- It writes nothing, so that looking at a pool does not start its wait.
  local reply = { 'status', layout, head[3], text(now), text(is_lost and now + head[3] + MARGIN or floor) }
  for node, record in pairs(records) do
    if record.owner ~= '-' and now < record.stop then
      reply[#reply + 1] = node .. ' ' .. text(record.stop) .. ' ' .. record.holder
    end
  end
  return reply
end

-- `distrust` is a renewal that is sent again after the reply `behind`. It makes the pool count as lost.
local renews, distrusts = step == 'renew' or step == 'distrust', step == 'distrust'
local token, write, holder_now, holder = ARGV[7], ARGV[8], ARGV[9], ARGV[10]
-- For a claim: how far the caller may run ahead of its clock, and how many nodes it wants.
local lead, wanted = ARGV[11], tonumber(ARGV[12])

-- The nodes that the step is about. Each comes with the caller's range on it, and with the caller's
-- writes that its record may show.
local leases, may_resume_any = {}, false
for i = 13, #ARGV do
  local node, start, stop, writes = ARGV[i]:match('^(%d+) (%d+) (%d+)(.*)$')
  local lease = { node = node, start = tonumber(start), stop = tonumber(stop), writes = writes }
  -- A range this far from its end has had no successor, even by a clock that fell back.
  lease.may_resume = renews and now + MARGIN < lease.stop
  leases[#leases + 1], may_resume_any = lease, may_resume_any or lease.may_resume
end

if exists and (head[2] ~= layout or tonumber(head[3]) ~= ttl) then
  -- After a loss, a member with another layout or ttl made the pool again. Until that pool grants
  -- something, a holder puts its own settings back.
  local records, damage = read_all()
  if not may_resume_any or damage or next(records) then return { 'mismatch', head[2], head[3] } end
  is_lost = true
end

if step == 'create-unused' and not exists then
  start_anew(now)
  return { 'created' }
end
if must_exist and not exists then return { 'refused' } end
if is_lost then note_loss() end
if step == 'create' or step == 'create-unused' then return { exists and 'exists' or 'created' } end
-- In a failover, a member that bypasses Sentinel could go on claiming nodes from the old primary.
if step == 'claim' and not uses_sentinel and now < (tonumber(head[6]) or 0) then return { 'bypass' } end

local fields = {}
for i, lease in ipairs(leases) do
  fields[2 * i - 1], fields[2 * i] = 'node:' .. lease.node, 'write:' .. lease.node
end
local values = #fields > 0 and redis.call('HMGET', pool, unpack(fields))
for i, lease in ipairs(leases) do
  local value, last_write = values[2 * i - 1], values[2 * i]
  lease.record = value and parse(value)
  if value and not lease.record then return { 'damaged', fields[2 * i - 1] } end
  -- The token alone proves nothing, since a copy of the caller has it too.
  if value and last_write and lease.record.owner == token then
    local number, written = last_write:match('^(%x+) (.*)$')
    lease.is_mine = written == value and lease.writes:find(' ' .. number, 1, true)
  end
end

if step == 'release' then
  for _, lease in ipairs(leases) do
    if lease.is_mine then
      local start = lease.record.start
      local stop = math.max(start, lease.stop)
      redis.call('HSET', pool, 'node:' .. lease.node, text(start) .. ' ' .. text(stop) .. ' -')
      redis.call('HDEL', pool, 'write:' .. lease.node)
    end
  end
  return { 'released' }
end

-- A line for each node follows.
local reply = { 'answered' }

local function grant(node, start, stop)
  local range = text(start) .. ' ' .. text(math.max(stop, now + ttl))
  local record = table.concat({ range, token, text(holder_now - now), holder }, ' ')
  redis.call('HSET', pool, 'node:' .. node, record, 'write:' .. node, write .. ' ' .. record)
  redis.call('HDEL', pool, 'abandoned:' .. node)
  if uses_sentinel then redis.call('HSET', pool, 'sentinel', text(now + AVOIDED_FOR)) end
  reply[#reply + 1] = node .. ' granted ' .. range
end

if renews then
  local is_behind = false
  for _, lease in ipairs(leases) do
    local record = lease.record
    local has_token = record and record.owner == token
    -- The caller's own older record, put back by a rollback, would end sooner than its range.
    if has_token and not lease.is_mine and record.stop >= lease.stop then return { 'twin' } end
    -- The pool knows of the caller's range if its floor, the record or a successor's start covers it.
    local known_stop = record and (has_token and record.stop or record.start) or 0
    if math.max(floor, known_stop) < lease.stop then
      is_behind, lease.is_taken = true, record and not has_token and lease.start < record.stop
    end
  end
  -- A renewal that arrives late, after its sender has released the node, also finds the pool behind.
  -- So the pool counts as lost only if the sender is still there to ask again.
  if is_behind and not distrusts then return { 'behind' } end
  if is_behind then note_loss() end

  for _, lease in ipairs(leases) do
    local record = not is_behind and lease.record
    if record and lease.is_mine then
      grant(lease.node, record.start, record.stop)
    elseif not record and lease.may_resume and not lease.is_taken then
      grant(lease.node, lease.stop, lease.stop)
    else
      reply[#reply + 1] = lease.node .. (lease.is_taken and ' taken' or ' lost')
    end
  end
  return reply
end

-- Claim. A range must not be empty, and must start by the time that the caller can stamp.
local latest_start = math.min(now + ttl - 1, holder_now + lead)

-- Whether a node with this record, or none, can be claimed; and from when, or until when not.
local function judge(record)
  if now < floor then return 'waiting', floor end
  if record and record.owner ~= '-' and now < record.stop then return 'held', record.stop end
  local start = math.max(floor, record and record.stop or 0)
  return start <= latest_start and 'free' or 'early', start
end

-- An earlier claim may have got through, although its reply did not.
for _, lease in ipairs(leases) do
  if lease.is_mine and #reply <= wanted then grant(lease.node, lease.record.start, lease.record.stop) end
end
-- The caller names more nodes than it wants, since rivals may have taken some.
for _, lease in ipairs(leases) do
  if #reply > wanted then break end
  local verdict, start = judge(lease.record)
  if verdict == 'free' and not lease.is_mine then grant(lease.node, start, start) end
end
if #reply > 1 then return reply end

-- Nothing was granted, so the caller gets what it needs to choose: a verdict on all the nodes that
-- the pool knows nothing of, and one on each other node. They go in one text, which is quick to read.
local held = {}
local records, damage, abandoned = read_all(held)
if damage then return damage end
local lines = {}
local function describe(node, record, abandoned_at)
  local verdict, at = judge(record)
  if verdict == 'free' and abandoned_at then verdict, at = 'abandoned', abandoned_at end
  lines[#lines + 1] = node .. ' ' .. verdict .. ' ' .. text(at)
end
describe('*')
for node, record in pairs(records) do describe(node, record, record.owner ~= '-' and record.stop) end
for node, stop in pairs(abandoned) do
  if not records[node] then describe(node, nil, stop) end
end
return { 'nodes', text(now), table.concat(lines, '\n') .. '\n' .. table.concat(held) }
