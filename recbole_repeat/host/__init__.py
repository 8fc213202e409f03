"""The only part of the plugin that knows RecBole's versions and private names.

Importing it repairs what RecBole needs in order to start at all. RecBole's files are never edited.
"""

from recbole_repeat.host.repairs import import_sequential_models, repair_numpy_names

repair_numpy_names()
import_sequential_models()
