"""Found objects in the forms that other tools take: crops, masks, COCO, YOLO and Pascal VOC.

`targets` says where each file goes and what it may replace, `contents` what it holds, and `writing` does it.
"""
