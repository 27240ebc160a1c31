-- Tasks as the pods of an Indexed Job. The ticket is a Secret that the Job owns, and a report is a pod's termination
-- message, so no storage need be shared.
local display = require "tdetl.display"
local errors = require "tdetl.errors"
local json = require "tdetl.json"
local lists = require "tdetl.lists"
local shell = require "tdetl.shell"

---@class tdetl.Kubernetes: tdetl.Engine
local kubernetes = {}

kubernetes.OPTIONS = {
  image = { "string", required = true },
  namespace = { "string" },
  secret = { "string" },
  env = { "string", default = "" },
  volume = { "string" },
  service_account = { "string" },
}

local LARGEST_SECRET = 1 << 20
local TICKET_FOLDER = "/run/tdetl"
local HOPELESS = lists.set { "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "ErrImageNeverPull" }

local function name_of(batch)
  return (batch.name:gsub("_", "-"))
end

local function words(list)
  local found = {}
  for word in (list or ""):gmatch("[^,%s]+") do
    found[#found + 1] = word
  end
  return found
end

---@param settings table
local function container_of(settings)
  local memory = settings.memory .. "i"
  return {
    name = "tdetl",
    image = settings.image,
    command = { "tdetl", "task", TICKET_FOLDER .. "/ticket" },
    args = {
      "--index",
      "$(JOB_COMPLETION_INDEX)",
      "--report",
      "/dev/termination-log",
      "--threads",
      tostring(settings.cpus),
    },
    terminationMessagePolicy = "FallbackToLogsOnError",
    envFrom = lists.map(words(settings.secret), function(name)
      return { secretRef = { name = name } }
    end),
    env = lists.map(words(settings.env), function(name)
      local value = os.getenv(name) or errors.usage("--cluster env: the variable %s is not set", name)
      return { name = name, value = tostring(value):gsub("%$", "$$") }
    end),
    resources = { requests = { cpu = tostring(settings.cpus), memory = memory }, limits = { memory = memory } },
    volumeMounts = { { name = "ticket", mountPath = TICKET_FOLDER, readOnly = true } },
  }
end

---@param batch tdetl.Batch
local function job_of(batch)
  local name, settings = name_of(batch), batch.settings
  local container, volumes = container_of(settings), { { name = "ticket", secret = { secretName = name } } }
  if settings.volume then
    local claim, path = settings.volume:match("^([^:]+):(/.*)$")
    if not claim then errors.usage("--cluster volume takes a claim and its path, as in exports:/mnt/exports") end
    table.insert(volumes, { name = "shared", persistentVolumeClaim = { claimName = claim } })
    table.insert(container.volumeMounts, { name = "shared", mountPath = path })
  end
  return {
    apiVersion = "batch/v1",
    kind = "Job",
    metadata = { name = name, labels = { tdetl = name, ["kueue.x-k8s.io/queue-name"] = settings.queue } },
    spec = {
      completionMode = "Indexed",
      completions = batch.count,
      parallelism = settings.parallelism or batch.count,
      backoffLimitPerIndex = settings.retries,
      maxFailedIndexes = 0,
      podFailurePolicy = {
        rules = {
          { action = "Ignore", onPodConditions = { { type = "DisruptionTarget" } } },
          { action = "FailIndex", onExitCodes = { operator = "In", values = { errors.USAGE, errors.DATA } } },
        },
      },
      activeDeadlineSeconds = settings.time_limit and settings.time_limit * 60,
      ttlSecondsAfterFinished = 3600, -- for a caller that was killed
      template = {
        metadata = { labels = { tdetl = name } },
        spec = {
          restartPolicy = "Never",
          serviceAccountName = settings.service_account,
          automountServiceAccountToken = false,
          containers = { container },
          volumes = volumes,
        },
      },
    },
  }
end

local function kubectl(batch, ...)
  local namespace = batch.settings.namespace
  return lists.join({ "kubectl", ... }, { namespace and "--namespace=" .. namespace })
end

---YAML with its keys in order, which lua-yaml does not keep. A value in JSON is one in YAML too.
local function to_yaml(value, indent)
  if type(value) ~= "table" or type(value[1]) == "string" or not next(value) then return " " .. json.encode(value) end
  local lines = lists.map(#value > 0 and value or lists.sorted_keys(value), function(item)
    if #value > 0 then return "- " .. to_yaml(item, indent .. "  "):gsub("^%s+", "") end
    return item .. ":" .. to_yaml(value[item], indent .. "  ")
  end)
  return "\n" .. indent .. table.concat(lines, "\n" .. indent)
end

function kubernetes.describe(batch)
  local command = table.concat(lists.map(kubectl(batch, "create", "--filename=-"), shell.quote), " ")
  local manifest = to_yaml(job_of(batch), "")
  return ("%s <<'END'%s\nEND\n-- and the Secret %s, with the recipe and its results so far"):format(
    command,
    manifest,
    name_of(batch)
  )
end

---@param status table the Job's
---@return fun(slice: integer): boolean
local function given_up(status)
  local failed = {}
  for first, last in (status.failedIndexes or ""):gmatch("(%d+)%-?(%d*)") do
    for index = tonumber(first), tonumber(last) or tonumber(first) do
      failed[index + 1] = true
    end
  end
  local is_over = lists.find(status.conditions or {}, function(condition)
    return (condition.type == "Complete" or condition.type == "Failed") and condition.status == "True"
  end)
  return function(slice)
    return failed[slice] or (is_over ~= nil and not next(failed))
  end
end

---@param pod table
---@param survey tdetl.Survey
---@return string? why it will never start
local function note_pod(pod, survey)
  local slice = pod.metadata.annotations["batch.kubernetes.io/job-completion-index"] + 1
  local state = ((pod.status.containerStatuses or {})[1] or {}).state or {}
  if state.running and survey.states[slice] then survey.states[slice] = "running" end
  local ended = state.terminated
  if ended then
    local text = (ended.message or ""):match("([^\n]*)\n*$")
    if not text:find("^{") then
      text = ("pod %s ended with exit code %d (%s) %s"):format(pod.metadata.name, ended.exitCode, ended.reason, text)
    end
    table.insert(survey.ended, { id = pod.metadata.uid, slice = slice, text = text })
  end
  local waiting = state.waiting or {}
  return HOPELESS[waiting.reason] and ("%s: %s"):format(waiting.reason, waiting.message) or nil
end

---@param batch tdetl.Batch
---@return tdetl.Survey
local function survey_of(batch)
  local listed = json.decode(
    shell.output(kubectl(batch, "get", "jobs,pods", "--selector=tdetl=" .. name_of(batch), "--output=json"))
  ).items
  local job, survey, obstacle, has_started = table.remove(listed, 1), { states = {}, ended = {} }, nil, false
  if not job or job.kind ~= "Job" then
    return lists.merge(survey, { failure = "somebody has deleted the Job " .. name_of(batch) })
  end
  local is_given_up = given_up(job.status)
  for slice = 1, batch.count do
    survey.states[slice] = not is_given_up(slice) and "waiting" or nil
  end
  for _, pod in ipairs(listed) do
    obstacle, has_started = note_pod(pod, survey) or obstacle, has_started or pod.status.phase ~= "Pending"
  end
  -- Once one has started, the image and the secrets are right, and the trouble is one node's.
  if obstacle and not has_started then survey.failure = "no pod can start: " .. obstacle end
  return survey
end

function kubernetes.submit(batch, cleanup)
  if #batch.ticket > LARGEST_SECRET then
    errors.usage(
      "the recipe and the results of its earlier steps take %s, and Kubernetes passes at most 1 MiB to a task; "
        .. "fetch less before this transfer",
      display.bytes(#batch.ticket)
    )
  end
  local name, manifest = name_of(batch), json.encode(job_of(batch))
  cleanup:add(function()
    shell.output(kubectl(batch, "delete", "jobs,secrets", name, "--ignore-not-found", "--wait=false"))
  end)
  local uid = shell.output(kubectl(batch, "create", "--filename=-", "--output=jsonpath={.metadata.uid}"), manifest)
  local ticket = {
    apiVersion = "v1",
    kind = "Secret",
    metadata = { name = name, ownerReferences = { { apiVersion = "batch/v1", kind = "Job", name = name, uid = uid } } },
    immutable = true,
    stringData = { ticket = batch.ticket },
  }
  shell.output(kubectl(batch, "create", "--filename=-"), json.encode(ticket))
  return function()
    return survey_of(batch)
  end
end

return kubernetes
