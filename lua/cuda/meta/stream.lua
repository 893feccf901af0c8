---@meta

---@class cuda.StreamOption: cuda.Options
---@field stream? cuda.Stream Queues the operation there, and not in the current or the default stream.

---@class cuda.Stream: cuda.Object
---@field context cuda.Context
---@field non_blocking boolean
---@field priority integer
local Stream = {}

--- Makes it the current stream of this coroutine in its context, until the guard is closed.
---@return cuda.Guard
function Stream:use() end

--- Waits for its work, runs the callbacks that are ready, and raises a failure that its work depends on.
---@param options? cuda.WaitOptions
function Stream:synchronize(options) end

--- Tells whether all of its work has run.
---@return boolean
function Stream:query() end

--- Yields until the work queued so far has run. Outside a coroutine, it blocks.
function Stream:await() end

--- Makes its later work wait for an event, or for the work now in another stream.
---@param what cuda.Event|cuda.Stream
---@return cuda.Stream self
function Stream:wait(what) end

---@param event? cuda.Event A new one by default.
---@return cuda.Event
function Stream:record(event) end

--- Has `cuda.poll` or a `synchronize` call the callback, once the work queued so far has run.
---@param callback fun(err: cuda.Error?)
---@return cuda.Stream self
function Stream:on_done(callback) end

--- Records what `body` queues on the stream, without running it.
---@param body fun(stream: cuda.Stream)
---@return cuda.Graph
function Stream:capture(body) end

---@class cuda.Event: cuda.Object
---@field context cuda.Context
local Event = {}

---@param stream? cuda.Stream If absent, the current stream, or else the default one.
---@return cuda.Event self
function Event:record(stream) end

---@param options? cuda.WaitOptions
function Event:synchronize(options) end

---@return boolean
function Event:query() end

--- Yields until it is reached. Outside a coroutine, it blocks.
function Event:await() end

--- Returns the 64 bytes with which another process can open an interprocess event.
---@return string
function Event:ipc_handle() end

---@class cuda.Graph: cuda.Object
---@field context cuda.Context
local Graph = {}

---@param stream? cuda.Stream If absent, the current stream, or else the default one.
---@return cuda.Graph self
function Graph:launch(stream) end

--- Captures again in the same stream or context, and replaces the graph's work. That is cheap if its structure is the
--- same.
---@param body fun(subject: any)
---@return cuda.Graph self
function Graph:update(body) end

---@class cuda.StreamCreationOptions: cuda.Options
---@field non_blocking? boolean Whether it waits for other streams only where `stream:wait` says so.
---@field priority? integer The driver clamps it to `ctx:priority_range()`.

---@class cuda.EventOptions: cuda.Options
---@field timing? boolean Whether `cuda.elapsed` can use the event. The default is true, unless it is interprocess.
---@field blocking_sync? boolean Whether a thread that waits for the event sleeps instead of spinning.
---@field interprocess? boolean Whether another process can open the event.

---@class cuda.Context
local Context = {}

---@param options? cuda.StreamCreationOptions
---@return cuda.Stream
function Context:stream(options) end

--- Records all that `body` queues in the context, whichever stream it names, without running it.
---@param body fun()
---@return cuda.Graph
function Context:capture(body) end

--- Returns the range of stream priorities. Lower numbers run first.
---@return integer least
---@return integer greatest
function Context:priority_range() end

---@param options? cuda.EventOptions
---@return cuda.Event
function Context:event(options) end

---@param handle string
---@return cuda.Event
function Context:open_ipc_event(handle) end
