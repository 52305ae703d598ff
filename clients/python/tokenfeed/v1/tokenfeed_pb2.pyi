from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Labelled(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LABELLED_UNSPECIFIED: _ClassVar[Labelled]
    LABELLED_EVERYTHING: _ClassVar[Labelled]
    LABELLED_COMPLETION: _ClassVar[Labelled]
    LABELLED_REPLIES: _ClassVar[Labelled]
    LABELLED_LAST_REPLY: _ClassVar[Labelled]

class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TYPE_UNSPECIFIED: _ClassVar[Type]
    TYPE_UINT8: _ClassVar[Type]
    TYPE_UINT16: _ClassVar[Type]
    TYPE_INT16: _ClassVar[Type]
    TYPE_INT32: _ClassVar[Type]
    TYPE_INT64: _ClassVar[Type]
    TYPE_FLOAT32: _ClassVar[Type]
    TYPE_BOOL: _ClassVar[Type]
LABELLED_UNSPECIFIED: Labelled
LABELLED_EVERYTHING: Labelled
LABELLED_COMPLETION: Labelled
LABELLED_REPLIES: Labelled
LABELLED_LAST_REPLY: Labelled
TYPE_UNSPECIFIED: Type
TYPE_UINT8: Type
TYPE_UINT16: Type
TYPE_INT16: Type
TYPE_INT32: Type
TYPE_INT64: Type
TYPE_FLOAT32: Type
TYPE_BOOL: Type

class Selection(_message.Message):
    __slots__ = ("dataset", "options_json", "identity", "sources", "revisions", "digest")
    class RevisionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    DATASET_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    options_json: str
    identity: str
    sources: _containers.RepeatedCompositeFieldContainer[Selection]
    revisions: _containers.ScalarMap[int, int]
    digest: str
    def __init__(self, dataset: _Optional[str] = ..., options_json: _Optional[str] = ..., identity: _Optional[str] = ..., sources: _Optional[_Iterable[_Union[Selection, _Mapping]]] = ..., revisions: _Optional[_Mapping[int, int]] = ..., digest: _Optional[str] = ...) -> None: ...

class Cursor(_message.Message):
    __slots__ = ("epoch", "position")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    position: int
    def __init__(self, epoch: _Optional[int] = ..., position: _Optional[int] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ("selection", "run", "label_names", "files", "digest", "count_cut", "narrow_json")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    LABEL_NAMES_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    COUNT_CUT_FIELD_NUMBER: _ClassVar[int]
    NARROW_JSON_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    run: RunRequest
    label_names: bool
    files: bool
    digest: bool
    count_cut: bool
    narrow_json: str
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., run: _Optional[_Union[RunRequest, _Mapping]] = ..., label_names: bool = ..., files: bool = ..., digest: bool = ..., count_cut: bool = ..., narrow_json: _Optional[str] = ...) -> None: ...

class SendListRequest(_message.Message):
    __slots__ = ("dataset", "name", "size", "offset", "chunk")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    name: str
    size: int
    offset: int
    chunk: bytes
    def __init__(self, dataset: _Optional[str] = ..., name: _Optional[str] = ..., size: _Optional[int] = ..., offset: _Optional[int] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class SendListResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("schedule_json", "state_json", "cursor", "steps", "changes_json", "starts_iteration", "count_labels")
    SCHEDULE_JSON_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    CHANGES_JSON_FIELD_NUMBER: _ClassVar[int]
    STARTS_ITERATION_FIELD_NUMBER: _ClassVar[int]
    COUNT_LABELS_FIELD_NUMBER: _ClassVar[int]
    schedule_json: str
    state_json: str
    cursor: Cursor
    steps: int
    changes_json: str
    starts_iteration: bool
    count_labels: bool
    def __init__(self, schedule_json: _Optional[str] = ..., state_json: _Optional[str] = ..., cursor: _Optional[_Union[Cursor, _Mapping]] = ..., steps: _Optional[int] = ..., changes_json: _Optional[str] = ..., starts_iteration: bool = ..., count_labels: bool = ...) -> None: ...

class Examples(_message.Message):
    __slots__ = ("view", "sources", "numbers")
    VIEW_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    view: Selection
    sources: _containers.RepeatedScalarFieldContainer[int]
    numbers: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, view: _Optional[_Union[Selection, _Mapping]] = ..., sources: _Optional[_Iterable[int]] = ..., numbers: _Optional[_Iterable[int]] = ...) -> None: ...

class ChangeRequest(_message.Message):
    __slots__ = ("selection", "run", "exclude", "weights")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    run: RunRequest
    exclude: Examples
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., run: _Optional[_Union[RunRequest, _Mapping]] = ..., exclude: _Optional[_Union[Examples, _Mapping]] = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...

class ChangeResponse(_message.Message):
    __slots__ = ("changes_json", "made_json", "step", "cursor")
    CHANGES_JSON_FIELD_NUMBER: _ClassVar[int]
    MADE_JSON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    changes_json: str
    made_json: _containers.RepeatedScalarFieldContainer[str]
    step: int
    cursor: Cursor
    def __init__(self, changes_json: _Optional[str] = ..., made_json: _Optional[_Iterable[str]] = ..., step: _Optional[int] = ..., cursor: _Optional[_Union[Cursor, _Mapping]] = ...) -> None: ...

class TraceRequest(_message.Message):
    __slots__ = ("selection", "run", "examples", "step")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    run: RunRequest
    examples: Examples
    step: int
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., run: _Optional[_Union[RunRequest, _Mapping]] = ..., examples: _Optional[_Union[Examples, _Mapping]] = ..., step: _Optional[int] = ...) -> None: ...

class TraceResponse(_message.Message):
    __slots__ = ("sources", "examples", "steps", "batches", "ranks", "rows", "substitutes")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    RANKS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SUBSTITUTES_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedScalarFieldContainer[int]
    examples: _containers.RepeatedScalarFieldContainer[int]
    steps: _containers.RepeatedScalarFieldContainer[int]
    batches: _containers.RepeatedScalarFieldContainer[int]
    ranks: _containers.RepeatedScalarFieldContainer[int]
    rows: _containers.RepeatedScalarFieldContainer[int]
    substitutes: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, sources: _Optional[_Iterable[int]] = ..., examples: _Optional[_Iterable[int]] = ..., steps: _Optional[_Iterable[int]] = ..., batches: _Optional[_Iterable[int]] = ..., ranks: _Optional[_Iterable[int]] = ..., rows: _Optional[_Iterable[int]] = ..., substitutes: _Optional[_Iterable[bool]] = ...) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("identity", "options_json", "rows", "examples", "tokens", "task", "largest_id", "longest_row", "label_type", "label_count", "label_names", "tokenizer_files", "recipe_json", "run", "dropped_by_length", "dropped_unlabelled", "cut_examples", "source_uses", "revisions", "digest", "narrowed_json", "loss_mask", "protocol", "build", "phase_ends", "texts", "text_columns", "kept_keys")
    class TokenizerFilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class RevisionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    LARGEST_ID_FIELD_NUMBER: _ClassVar[int]
    LONGEST_ROW_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    LABEL_COUNT_FIELD_NUMBER: _ClassVar[int]
    LABEL_NAMES_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FILES_FIELD_NUMBER: _ClassVar[int]
    RECIPE_JSON_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    DROPPED_BY_LENGTH_FIELD_NUMBER: _ClassVar[int]
    DROPPED_UNLABELLED_FIELD_NUMBER: _ClassVar[int]
    CUT_EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    SOURCE_USES_FIELD_NUMBER: _ClassVar[int]
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    NARROWED_JSON_FIELD_NUMBER: _ClassVar[int]
    LOSS_MASK_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    PHASE_ENDS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    TEXT_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    KEPT_KEYS_FIELD_NUMBER: _ClassVar[int]
    identity: str
    options_json: str
    rows: int
    examples: int
    tokens: int
    task: str
    largest_id: int
    longest_row: int
    label_type: str
    label_count: int
    label_names: _containers.RepeatedScalarFieldContainer[str]
    tokenizer_files: _containers.ScalarMap[str, bytes]
    recipe_json: str
    run: Run
    dropped_by_length: int
    dropped_unlabelled: int
    cut_examples: int
    source_uses: _containers.RepeatedCompositeFieldContainer[SourceUse]
    revisions: _containers.ScalarMap[int, int]
    digest: str
    narrowed_json: str
    loss_mask: bool
    protocol: int
    build: Build
    phase_ends: _containers.RepeatedScalarFieldContainer[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    text_columns: _containers.RepeatedScalarFieldContainer[str]
    kept_keys: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, identity: _Optional[str] = ..., options_json: _Optional[str] = ..., rows: _Optional[int] = ..., examples: _Optional[int] = ..., tokens: _Optional[int] = ..., task: _Optional[str] = ..., largest_id: _Optional[int] = ..., longest_row: _Optional[int] = ..., label_type: _Optional[str] = ..., label_count: _Optional[int] = ..., label_names: _Optional[_Iterable[str]] = ..., tokenizer_files: _Optional[_Mapping[str, bytes]] = ..., recipe_json: _Optional[str] = ..., run: _Optional[_Union[Run, _Mapping]] = ..., dropped_by_length: _Optional[int] = ..., dropped_unlabelled: _Optional[int] = ..., cut_examples: _Optional[int] = ..., source_uses: _Optional[_Iterable[_Union[SourceUse, _Mapping]]] = ..., revisions: _Optional[_Mapping[int, int]] = ..., digest: _Optional[str] = ..., narrowed_json: _Optional[str] = ..., loss_mask: bool = ..., protocol: _Optional[int] = ..., build: _Optional[_Union[Build, _Mapping]] = ..., phase_ends: _Optional[_Iterable[int]] = ..., texts: _Optional[_Iterable[str]] = ..., text_columns: _Optional[_Iterable[str]] = ..., kept_keys: _Optional[_Iterable[str]] = ...) -> None: ...

class Build(_message.Message):
    __slots__ = ("from_ids", "text", "labelled", "chat_template", "parses_special_tokens", "cleaning_hash", "needed_recipe_json", "needed_steps", "needed_hash", "prompts", "orders_classes")
    class PromptsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FROM_IDS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LABELLED_FIELD_NUMBER: _ClassVar[int]
    CHAT_TEMPLATE_FIELD_NUMBER: _ClassVar[int]
    PARSES_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CLEANING_HASH_FIELD_NUMBER: _ClassVar[int]
    NEEDED_RECIPE_JSON_FIELD_NUMBER: _ClassVar[int]
    NEEDED_STEPS_FIELD_NUMBER: _ClassVar[int]
    NEEDED_HASH_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    ORDERS_CLASSES_FIELD_NUMBER: _ClassVar[int]
    from_ids: bool
    text: str
    labelled: Labelled
    chat_template: bool
    parses_special_tokens: bool
    cleaning_hash: str
    needed_recipe_json: str
    needed_steps: str
    needed_hash: str
    prompts: _containers.ScalarMap[str, str]
    orders_classes: bool
    def __init__(self, from_ids: bool = ..., text: _Optional[str] = ..., labelled: _Optional[_Union[Labelled, str]] = ..., chat_template: bool = ..., parses_special_tokens: bool = ..., cleaning_hash: _Optional[str] = ..., needed_recipe_json: _Optional[str] = ..., needed_steps: _Optional[str] = ..., needed_hash: _Optional[str] = ..., prompts: _Optional[_Mapping[str, str]] = ..., orders_classes: bool = ...) -> None: ...

class SourceUse(_message.Message):
    __slots__ = ("drawn", "rows", "dataset")
    DRAWN_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    drawn: int
    rows: int
    dataset: int
    def __init__(self, drawn: _Optional[int] = ..., rows: _Optional[int] = ..., dataset: _Optional[int] = ...) -> None: ...

class ShowRequest(_message.Message):
    __slots__ = ("selection", "run", "rows")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    run: RunRequest
    rows: int
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., run: _Optional[_Union[RunRequest, _Mapping]] = ..., rows: _Optional[int] = ...) -> None: ...

class ShowResponse(_message.Message):
    __slots__ = ("plain", "ansi", "html")
    PLAIN_FIELD_NUMBER: _ClassVar[int]
    ANSI_FIELD_NUMBER: _ClassVar[int]
    HTML_FIELD_NUMBER: _ClassVar[int]
    plain: str
    ansi: str
    html: str
    def __init__(self, plain: _Optional[str] = ..., ansi: _Optional[str] = ..., html: _Optional[str] = ...) -> None: ...

class ReadRequest(_message.Message):
    __slots__ = ("selection", "columns", "first", "limit", "places", "sources")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    columns: _containers.RepeatedScalarFieldContainer[str]
    first: int
    limit: int
    places: bytes
    sources: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., columns: _Optional[_Iterable[str]] = ..., first: _Optional[int] = ..., limit: _Optional[int] = ..., places: _Optional[bytes] = ..., sources: _Optional[_Iterable[int]] = ...) -> None: ...

class ReadResponse(_message.Message):
    __slots__ = ("payload", "columns", "records", "total")
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    records: int
    total: int
    def __init__(self, payload: _Optional[bytes] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., records: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "dtype", "values", "missing", "list_ends", "texts", "text_ends")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    LIST_ENDS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    TEXT_ENDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    values: Span
    missing: Span
    list_ends: Span
    texts: Span
    text_ends: Span
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., values: _Optional[_Union[Span, _Mapping]] = ..., missing: _Optional[_Union[Span, _Mapping]] = ..., list_ends: _Optional[_Union[Span, _Mapping]] = ..., texts: _Optional[_Union[Span, _Mapping]] = ..., text_ends: _Optional[_Union[Span, _Mapping]] = ...) -> None: ...

class Span(_message.Message):
    __slots__ = ("offset", "size")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    offset: int
    size: int
    def __init__(self, offset: _Optional[int] = ..., size: _Optional[int] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("schedule_json", "state_json", "changes_json", "cursor", "epoch_rows", "epoch_steps", "notices", "step_positions", "steps_left", "first_epoch", "iteration_steps", "step_labels")
    SCHEDULE_JSON_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    CHANGES_JSON_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    EPOCH_ROWS_FIELD_NUMBER: _ClassVar[int]
    EPOCH_STEPS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    STEP_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    STEPS_LEFT_FIELD_NUMBER: _ClassVar[int]
    FIRST_EPOCH_FIELD_NUMBER: _ClassVar[int]
    ITERATION_STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_LABELS_FIELD_NUMBER: _ClassVar[int]
    schedule_json: str
    state_json: str
    changes_json: str
    cursor: Cursor
    epoch_rows: int
    epoch_steps: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    step_positions: int
    steps_left: int
    first_epoch: int
    iteration_steps: int
    step_labels: int
    def __init__(self, schedule_json: _Optional[str] = ..., state_json: _Optional[str] = ..., changes_json: _Optional[str] = ..., cursor: _Optional[_Union[Cursor, _Mapping]] = ..., epoch_rows: _Optional[int] = ..., epoch_steps: _Optional[int] = ..., notices: _Optional[_Iterable[str]] = ..., step_positions: _Optional[int] = ..., steps_left: _Optional[int] = ..., first_epoch: _Optional[int] = ..., iteration_steps: _Optional[int] = ..., step_labels: _Optional[int] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ("selection", "schedule_json", "cursor", "shared_memory", "changes_json", "compact", "count_labels")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_JSON_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_FIELD_NUMBER: _ClassVar[int]
    CHANGES_JSON_FIELD_NUMBER: _ClassVar[int]
    COMPACT_FIELD_NUMBER: _ClassVar[int]
    COUNT_LABELS_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    schedule_json: str
    cursor: Cursor
    shared_memory: bool
    changes_json: str
    compact: bool
    count_labels: bool
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., schedule_json: _Optional[str] = ..., cursor: _Optional[_Union[Cursor, _Mapping]] = ..., shared_memory: bool = ..., changes_json: _Optional[str] = ..., compact: bool = ..., count_labels: bool = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ("payload", "batches", "last", "ring", "ring_offset", "ring_length")
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    RING_FIELD_NUMBER: _ClassVar[int]
    RING_OFFSET_FIELD_NUMBER: _ClassVar[int]
    RING_LENGTH_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    batches: _containers.RepeatedCompositeFieldContainer[Batch]
    last: bool
    ring: Ring
    ring_offset: int
    ring_length: int
    def __init__(self, payload: _Optional[bytes] = ..., batches: _Optional[_Iterable[_Union[Batch, _Mapping]]] = ..., last: bool = ..., ring: _Optional[_Union[Ring, _Mapping]] = ..., ring_offset: _Optional[int] = ..., ring_length: _Optional[int] = ...) -> None: ...

class Ring(_message.Message):
    __slots__ = ("pid", "memory_fd", "ack_fd", "mark")
    PID_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FD_FIELD_NUMBER: _ClassVar[int]
    ACK_FD_FIELD_NUMBER: _ClassVar[int]
    MARK_FIELD_NUMBER: _ClassVar[int]
    pid: int
    memory_fd: int
    ack_fd: int
    mark: bytes
    def __init__(self, pid: _Optional[int] = ..., memory_fd: _Optional[int] = ..., ack_fd: _Optional[int] = ..., mark: _Optional[bytes] = ...) -> None: ...

class FetchRequest(_message.Message):
    __slots__ = ("selection", "rows")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class FetchResponse(_message.Message):
    __slots__ = ("payload", "batches")
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    batches: _containers.RepeatedCompositeFieldContainer[Batch]
    def __init__(self, payload: _Optional[bytes] = ..., batches: _Optional[_Iterable[_Union[Batch, _Mapping]]] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("tensors", "real_rows", "next_epoch", "next_position", "seed", "step_rows", "step_labels", "substitutes")
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    REAL_ROWS_FIELD_NUMBER: _ClassVar[int]
    NEXT_EPOCH_FIELD_NUMBER: _ClassVar[int]
    NEXT_POSITION_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STEP_ROWS_FIELD_NUMBER: _ClassVar[int]
    STEP_LABELS_FIELD_NUMBER: _ClassVar[int]
    SUBSTITUTES_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[Tensor]
    real_rows: int
    next_epoch: int
    next_position: int
    seed: int
    step_rows: int
    step_labels: int
    substitutes: int
    def __init__(self, tensors: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., real_rows: _Optional[int] = ..., next_epoch: _Optional[int] = ..., next_position: _Optional[int] = ..., seed: _Optional[int] = ..., step_rows: _Optional[int] = ..., step_labels: _Optional[int] = ..., substitutes: _Optional[int] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ("key", "stored", "type", "dimensions", "rows", "columns", "offset", "row_stride", "runs", "fill", "cells", "cells_after", "segments")
    KEY_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ROW_STRIDE_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    FILL_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    CELLS_AFTER_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    key: str
    stored: Type
    type: Type
    dimensions: int
    rows: int
    columns: int
    offset: int
    row_stride: int
    runs: _containers.RepeatedScalarFieldContainer[int]
    fill: int
    cells: int
    cells_after: int
    segments: int
    def __init__(self, key: _Optional[str] = ..., stored: _Optional[_Union[Type, str]] = ..., type: _Optional[_Union[Type, str]] = ..., dimensions: _Optional[int] = ..., rows: _Optional[int] = ..., columns: _Optional[int] = ..., offset: _Optional[int] = ..., row_stride: _Optional[int] = ..., runs: _Optional[_Iterable[int]] = ..., fill: _Optional[int] = ..., cells: _Optional[int] = ..., cells_after: _Optional[int] = ..., segments: _Optional[int] = ...) -> None: ...
