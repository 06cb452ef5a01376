from .checksums import check_undamaged as check_undamaged, checksum as checksum
from .input_files import (
    as_read as as_read,
    check_not_inputs as check_not_inputs,
    file_hash as file_hash,
    hash_as_read as hash_as_read,
    not_reading as not_reading,
    open_input as open_input,
    read_input as read_input,
)
from .options import (
    adding_options as adding_options,
    command_words as command_words,
    options_in_force as options_in_force,
)
from .output_files import (
    check_destination as check_destination,
    check_writable as check_writable,
    edited as edited,
    not_ours as not_ours,
    reserving_file as reserving_file,
    saving as saving,
    unused_name as unused_name,
)
from .spellings import (
    CURRENCY_SIGN as CURRENCY_SIGN,
    as_dates as as_dates,
    without_time as without_time,
)
from .tables import (
    FLAGS as FLAGS,
    Table as Table,
    TableSource as TableSource,
    as_list as as_list,
    as_table as as_table,
    column_name as column_name,
    is_unnamed as is_unnamed,
    named_grid as named_grid,
    read_table as read_table,
    stripped as stripped,
)
from .whole_file import as_write_error as as_write_error, replacing as replacing
