from .server import explore as explore
