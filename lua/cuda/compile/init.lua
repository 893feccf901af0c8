-- The compiler behind ctx:compile. It makes images, which the C side (src/binding/compile/compile.c) loads.
--
-- A request is the checked arguments of ctx:compile (request.lua). A form is one kind of output to try, a cubin or PTX
-- for some architecture (target.lua). A build is NVRTC's output for one form (build.lua). A program holds a request and
-- the forms that have not been tried yet. Functions here return a failure instead of raising it, so that the C side can
-- raise it at the user's line.
local ascii = require "cuda.ascii"
local build = require "cuda.compile.build"
local core = require "cuda.core"
local request = require "cuda.compile.request"
local resources = require "cuda.compile.resources"
local target = require "cuda.compile.target"
local variables = require "cuda.compile.variables"

---Either `argument`, for an argument error, or `name`, for an error object.
---@class cuda.compile.Failure
---@field message string
---@field argument? integer
---@field name? string
---@field log? string

---What a compiled module keeps, so that it can instantiate templates later.
---@class cuda.compile.Program
---@field request cuda.compile.Request
---@field nvrtc cuda.compile.Nvrtc
---@field forms cuda.compile.Form[]
---@field form? cuda.compile.Form the one last built
---@field versions? string for error messages
---@field instances? table<string, true> the templates' instances that its cuda.source has been asked for
local Program = {}
Program.__index = Program

---Makes the failure `not_found` if NVRTC could not resolve the expression.
---@param failure cuda.compile.Failure?
---@param expression string
---@return cuda.compile.Failure?
local function naming_failure(failure, expression)
  if failure and failure.log and failure.log:find("Error in parsing name expression", 1, true) then
    local what = expression:find("^&") and "kernel or variable" or "kernel"
    failure.name, failure.message = "not_found", ("'%s' names no single %s of this module"):format(expression, what)
  end
  return failure
end

---Builds a source's instances in its first pass, so that they share its variables in whatever order they are launched.
---A wrong name among them is left to raise when its own kernel is used.
---@param program cuda.compile.Program
---@return cuda.compile.Build?
local function build_with_instances(program)
  local names, widened = {}, program.request
  for name in pairs(program.instances or {}) do
    names[#names + 1] = name
  end
  if #names == 0 then return nil end
  table.sort(names, ascii.less)
  for _, name in ipairs(names) do
    widened = request.with_kernel(widened, name)
  end
  local result = build(program.nvrtc, widened, program.form)
  if result then program.request = widened end
  return result
end

---Builds the next form that the driver might accept. Returns nothing when none is left.
---@param refused cuda.compile.Build? the build of the form before, which holds the PTX if that form was a cubin
---@return cuda.compile.Build?, cuda.compile.Failure?
function Program:next(refused)
  local form = table.remove(self.forms, 1)
  if not form then return end
  self.form = form
  if refused then
    refused.image = refused.ptx
    return refused
  end
  local result = build_with_instances(self)
  if result then return result end
  return build(self.nvrtc, self.request, form)
end

---Builds the same form again with one more kernel or variable, and without the instances asked for before.
---@param expression string such as "scale<float>" or "&gain<float>"
---@return cuda.compile.Build?, cuda.compile.Failure?
function Program:instantiate(expression)
  local problem = request.expression_problem(expression)
  if problem then return nil, { argument = 2, message = problem } end
  local result, failure = build(self.nvrtc, request.with_kernel(self.request, expression), self.form)
  if result then
    result.variable = variables.first_used(result.ptx)
    return result
  end
  return nil, naming_failure(failure, expression)
end

local compiler = {}

---By the options that a cuda.source keeps.
---@type table<cuda.CompileOptions, table<string, true>>
local named_instances = setmetatable({}, { __mode = "k" })

---@return cuda.compile.Nvrtc?, cuda.compile.Failure?
local function find_nvrtc()
  local nvrtc, reason = core.nvrtc()
  return nvrtc, not nvrtc and { name = "jit_compiler_not_found", message = reason } or nil
end

---@param ctx cuda.Context
---@param source string
---@param options? cuda.CompileOptions
---@param driver_version integer
---@param ptx_only boolean
---@return cuda.compile.Program?, cuda.compile.Failure?
function compiler.program(ctx, source, options, driver_version, ptx_only)
  local checked, failure = request.check(source, options or {})
  if not checked then return nil, failure end
  local nvrtc, absence = find_nvrtc()
  if not nvrtc then return nil, absence end
  local major, minor = ctx.device:compute_capability()
  local setting = { nvrtc = nvrtc, driver = driver_version, device = major * 10 + minor }
  local forms, mismatch = target.forms(setting, checked.options, ptx_only)
  if not forms then return nil, mismatch end
  local program = { request = checked, nvrtc = nvrtc, forms = forms, versions = target.describe(setting) }
  program.instances = options and named_instances[options]
  return setmetatable(program, Program), nil
end

---Checks the arguments of cuda.source, and returns options that the caller cannot change any more.
---@param source string
---@param options? cuda.CompileOptions
---@return cuda.CompileOptions?, cuda.compile.Failure?
function compiler.copy_options(source, options)
  local checked, failure = request.check(source, options or {})
  if not checked then return nil, failure end
  local function copy(value, depth)
    if type(value) ~= "table" or depth == 0 then return value end
    local result = {}
    for key, item in pairs(value) do
      result[key] = copy(item, depth - 1)
    end
    return result
  end
  return copy(options or {}, 2)
end

---Notes that a cuda.source has been asked for a kernel.
---@param options cuda.CompileOptions as `copy_options` returned them
---@param name string
---@return true
function compiler.note_kernel(options, name)
  if name:find("<", 1, true) and not request.expression_problem(name) then
    named_instances[options] = named_instances[options] or {}
    named_instances[options][name] = true
  end
  return true
end

---A kernel to describe. Its code is given by `program`, by `source` and `options`, or by `ptx`.
---@class cuda.compile.Subject
---@field program? cuda.compile.Program
---@field source? string
---@field options? cuda.CompileOptions
---@field ptx? string
---@field entry? string its symbol, if that is known
---@field name? string as the user spelled it

---@param subject cuda.compile.Subject
---@return cuda.compile.Request?, cuda.compile.Failure?
local function request_of(subject)
  if subject.program then return subject.program.request end
  if subject.ptx then return resources.request_for_ptx(subject.ptx) end
  local problem = request.expression_problem(subject.name)
  if problem then return nil, { name = "not_found", message = problem } end
  return request.check(subject.source, subject.options)
end

---The PTX of a source that no context has compiled yet, for the oldest architecture that NVRTC knows.
---@param subject cuda.compile.Subject
---@return string?, cuda.compile.Failure?
function compiler.ptx(subject)
  local nvrtc, absence = find_nvrtc()
  local checked, failure = request_of(subject)
  if not nvrtc or not checked then return nil, absence or failure end
  local setting = { nvrtc = nvrtc, driver = nvrtc.version, device = math.min(table.unpack(nvrtc.architectures)) }
  local form = assert(target.forms(setting, checked.options, true))[1]
  local result, problem = build(nvrtc, request.with_kernel(checked, subject.name:match(".*<.*")), form)
  return result and result.ptx, naming_failure(problem, subject.name)
end

---@param subject cuda.compile.Subject
---@param arch string
---@return cuda.KernelResources?, cuda.compile.Failure?
function compiler.resources(subject, arch)
  local nvrtc, absence = find_nvrtc()
  local checked, failure = request_of(subject)
  if not nvrtc or not checked then return nil, absence or failure end
  local found, problem = resources.measure(nvrtc, checked, arch, subject.entry, subject.name)
  return found, naming_failure(problem, subject.name)
end

return compiler
